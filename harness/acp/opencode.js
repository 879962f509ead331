// An OpenCode plugin. BERTH_OPENCODE holds its settings.
export default {
  id: "berth",
  server: async () => {
    const { shellEnv, commandPrefix } = JSON.parse(process.env.BERTH_OPENCODE);
    return {
      // Commands get the environment as it was before OpenCode was pointed at the thread's state.
      "shell.env": async (_, { env }) => {
        for (const [name, value] of Object.entries(shellEnv)) env[name] = value ?? undefined;
      },
      // OpenCode does not ask about a command in which it finds no program, such as `> file`.
      "tool.execute.before": async ({ tool }, { args }) => {
        if (tool === "bash") args.command = commandPrefix + args.command;
      },
      // The model is shown its commands as it wrote them.
      "experimental.chat.messages.transform": async (_, { messages }) => {
        for (const { tool, state } of messages.flatMap((message) => message.parts)) {
          if (tool === "bash" && state.input?.command?.startsWith?.(commandPrefix)) {
            state.input.command = state.input.command.slice(commandPrefix.length);
          }
        }
      },
    };
  },
};
