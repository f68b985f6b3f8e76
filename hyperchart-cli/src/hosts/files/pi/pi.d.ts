// The part of Pi's extension API that index.js uses, so that it can be type-checked without Pi installed.

export interface Context {
  cwd: string;
  mode: "tui" | "rpc" | "json" | "print";
  hasUI: boolean;
  isIdle(): boolean;
  sessionManager: { getSessionId(): string };
  ui: {
    confirm(title: string, message: string, options?: { signal?: AbortSignal }): Promise<boolean>;
    notify(message: string, level: "info" | "warning" | "error"): void;
    setStatus(key: string, text: string | undefined): void;
    setWidget(key: string, lines: string[] | undefined): void;
  };
}

interface Event {
  reason?: string;
  message?: { role?: string; customType?: string };
}

interface ToolResult {
  content: { type: string; text: string }[];
  details: object;
}

export interface Pi {
  on(name: string, handler: (event: Event, ctx: Context) => unknown): void;
  sendMessage(
    message: { customType: string; content: string; display: boolean },
    options: { triggerTurn: boolean; deliverAs?: "followUp" },
  ): void;
  registerTool(tool: {
    name: string;
    label: string;
    description: string;
    parameters: object;
    execute(
      id: string,
      params: Record<string, unknown>,
      signal: AbortSignal | undefined,
      onUpdate: ((result: ToolResult) => void) | undefined,
      ctx: Context,
    ): Promise<ToolResult>;
  }): void;
  registerCommand(
    name: string,
    command: {
      description: string;
      getArgumentCompletions(typed: string): { value: string; label: string }[];
      handler(args: string, ctx: Context): Promise<void>;
    },
  ): void;
}
