export function newToken(): string {
  return crypto.getRandomValues(new Uint8Array(32)).toHex();
}

export async function sha256(text: string): Promise<string> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))).toHex();
}

/** Compares two texts of one length, such as results of sha256, in constant time. */
export function sameHash(a: string, b: string): boolean {
  const encoder = new TextEncoder();
  return crypto.subtle.timingSafeEqual(encoder.encode(a), encoder.encode(b));
}
