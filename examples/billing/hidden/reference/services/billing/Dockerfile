FROM python:3.11-slim-bookworm
WORKDIR /billing
COPY *.py ./
ENV HOST=0.0.0.0
USER nobody
