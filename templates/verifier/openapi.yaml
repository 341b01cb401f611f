openapi: 3.1.0
info: {title: The app, version: '1'}
paths:
  /health:
    get:
      operationId: health
      responses:
        '200': {description: The app is ready.}
