tools:
  - name: look_up_order
    description: Look up an order in the shop's database.
    inputSchema:
      type: object
      properties:
        id: { type: string }
      required: [id]
    # This runs outside the agent, with its arguments as JSON on standard input.
    command: |
      read -r args
      printf '{"query":%s,"status":"shipped","carrier":"Parcelhawk"}' "$args"
