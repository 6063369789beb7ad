"""An A2A agent that pays, for use behind `ledgerd gate`. It needs only Python 3's standard library.

    python3 agent.py PORT

It has no code for envelopes or labels. It believes the Ledger-* headers, so only the gate may reach it.
"""

import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

PORT = int(sys.argv[1])
CARD = {
    "name": "Payments",
    "description": "Pays what it is told to.",
    "version": "1.0.0",
    "supportedInterfaces": [
        {"url": f"http://127.0.0.1:{PORT}/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    ],
    "capabilities": {},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [{"id": "pay", "name": "Pay", "description": "Makes a payment.", "tags": ["payments"]}],
}

# This stands for a bank, which keeps idempotency keys with its payments.
paid = set()
paid_lock = threading.Lock()


def pay(headers):
    if headers["Ledger-Outcome"] != "authorized":
        return "not paid: nobody vouches for this message"
    key = headers["Ledger-Idempotency-Key"]
    with paid_lock:
        if key in paid:
            return "already paid"
        paid.add(key)
    return "paid for " + unquote(headers["Ledger-Caller"])


class Agent(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/.well-known/agent-card.json":
            self.answer(CARD)
        else:
            self.send_error(404)

    def do_POST(self):
        if self.path != "/a2a":
            return self.send_error(404)
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if call["method"] == "SendMessage":
            message = {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "parts": [{"text": pay(self.headers)}]}
            outcome = {"result": {"message": message}}
        else:
            outcome = {"error": {"code": -32601, "message": "Method not found"}}
        self.answer({"jsonrpc": "2.0", "id": call["id"], **outcome})

    def answer(self, value):
        body = json.dumps(value).encode() + b"\n"
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", PORT), Agent).serve_forever()
