-- Run once, by a superuser, when the database cluster is made.
\getenv password VERIFIER_DB_PASSWORD
CREATE ROLE seatrace LOGIN PASSWORD 'seatrace';
CREATE ROLE verifier LOGIN PASSWORD :'password' IN ROLE pg_signal_backend;
CREATE DATABASE seatrace OWNER seatrace;
