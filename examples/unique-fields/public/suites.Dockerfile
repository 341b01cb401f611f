FROM python:3.11-slim-bookworm
RUN python3 -m pip install --no-cache-dir pytest==9.2.0 tinydb==4.9.0
COPY . /app
WORKDIR /app
USER nobody
