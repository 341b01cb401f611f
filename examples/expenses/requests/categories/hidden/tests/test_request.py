import json
import os
import uuid
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest


def call(token, method, path, body=None):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    data = body and json.dumps(body).encode()
    try:
        with urlopen(Request(os.environ["APP_URL"] + path, data, headers, method=method)) as answer:
            return answer.status, json.loads(answer.read() or "null")
    except HTTPError as refusal:
        return refusal.code, None


def sign_up():
    user = {"name": "Ann", "email": f"{uuid.uuid4().hex}@example.com", "password": "long enough"}
    return call("", "POST", "/users", user)[1]["token"]


class Group:
    def __init__(self):
        self.token = sign_up()
        made = call(self.token, "POST", "/groups", {"name": "Trip"})[1]
        self.path, self.member = f"/groups/{made['id']}", made["member_id"]

    def spend(self, cents, category):
        expense = {
            "description": "Something",
            "amount_cents": cents,
            "spent_on": "2026-05-01",
            "payer_id": self.member,
            "shares": [{"member_id": self.member, "weight": 1}],
            "category": category,
        }
        return call(self.token, "POST", f"{self.path}/expenses", expense)[1]["id"]

    def delete(self, expense):
        assert call(self.token, "DELETE", f"{self.path}/expenses/{expense}")[0] == 204

    def sums(self):
        status, body = call(self.token, "GET", f"{self.path}/categories")
        assert status == 200
        return [(it["category"], it["total_cents"]) for it in body["items"]]


@pytest.fixture
def group():
    return Group()


def test_category_sums(group, record_property):
    record_property("step", "spend 100 and 100 on food, and 300 with no category")
    record_property("expected", "null with 300, then food with 200")
    for cents, category in [(100, "food"), (100, "food"), (300, None)]:
        group.spend(cents, category)
    assert group.sums() == [(None, 300), ("food", 200)]


def test_category_live(group, record_property):
    record_property("step", "spend 100 on food, and delete that expense")
    record_property("expected", "no items")
    group.delete(group.spend(100, "food"))
    assert group.sums() == []


def test_category_private(group):
    assert group.sums() == []
    assert call(sign_up(), "GET", f"{group.path}/categories")[0] == 404


def test_balance_total(group):
    group.spend(100, "food")
    group.delete(group.spend(50, "food"))
    assert call(group.token, "GET", f"{group.path}/balances")[1]["total_cents"] == 100
