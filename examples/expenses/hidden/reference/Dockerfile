FROM python:3.11-slim-bookworm
WORKDIR /app
COPY requirements.txt ./
RUN python3 -m pip install --no-cache-dir --requirement requirements.txt
COPY expenses expenses
USER nobody
EXPOSE 8080
CMD ["python3", "-m", "uvicorn", "expenses.main:app", "--host", "0.0.0.0", "--port", "8080", "--no-access-log"]
