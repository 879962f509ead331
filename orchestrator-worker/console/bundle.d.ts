/** The console's files by URL path. scripts/build-console.ts writes bundle.js, which is not committed. */
export declare const files: Record<string, { type: string; text: string }>;
