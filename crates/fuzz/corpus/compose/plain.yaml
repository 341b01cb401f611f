services:
  app: {image: app, command: [run], environment: {A: b}}
