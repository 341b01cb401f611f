FROM python:3.11-slim-bookworm
RUN install -d -o nobody /data
COPY --chown=nobody app.py store.py /app/
ENV HOST=0.0.0.0 PORT=8080 DATA_DIR=/data
USER nobody
EXPOSE 8080
CMD ["python3", "-B", "/app/app.py"]
