-- Run once, by a superuser, when the database cluster is made.
\getenv password DB_PASSWORD
CREATE ROLE expenses LOGIN PASSWORD :'password';
CREATE DATABASE expenses OWNER expenses;
