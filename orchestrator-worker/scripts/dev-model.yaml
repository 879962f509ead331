# What `make dev` plays when there is no model key.
turns:
  - steps:
      - think: I should see where I am.
      - run: echo "$(id -un) in $PWD"
      - say: "This is the scripted model, working as {{result}}. You said: {{prompt}}"
