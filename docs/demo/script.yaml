turns:
  - when: list the files
    steps:
      - run: ls -a
      - say: "{{result}}"
  - steps:
      - think: The order's number is in the workspace. Its status is not.
      - say: I'll read the ticket first.
      - run: cat ticket.txt
      - say: Now I'll ask the application about that order.
      - call: look_up_order
        args: { id: "1042" }
      - say: "The application answered: {{result}}"
