import type { Context, Hono } from "hono";
import type { BerthEnv } from "../app/app.ts";

export type Routes<Env extends BerthEnv> = Hono<{ Bindings: Env }>;
export type RouteContext<Env extends BerthEnv> = Context<{ Bindings: Env }>;
