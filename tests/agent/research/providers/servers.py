"""A scripted loopback server, and the bodies that each wire format sends."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-planted-0123456789abcdef"
SCHEMA = {"type": "object", "properties": {"idea": {"type": "string"}}, "required": ["idea"]}
TEXT = '{"idea": "rank"}'
HANG, DROP = "hang", "drop"


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def error(status, message="no", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def gemini_reply(text=TEXT, ending="done", **fields):
    body = {
        "id": "1",
        "model": "served",
        "status": {"done": "completed", "truncated": "incomplete", "blocked": "failed"}[ending],
        "steps": [
            {"type": "thought", "summary": [{"type": "text", "text": "hm"}]},
            {"type": "model_output", "content": [{"type": "text", "text": text}]},
        ],
        "usage": {
            "total_input_tokens": 100,
            "total_output_tokens": 20,
            "total_thought_tokens": 7,
            "total_tokens": 127,
        },
    }
    return Response(body | fields)


def openai_reply(text=TEXT, ending="done", refusal=None, **fields):
    finish = {"done": "stop", "truncated": "length", "blocked": "content_filter"}[ending]
    message = {"role": "assistant", "content": text or None, "refusal": refusal}
    body = {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "served",
        "choices": [{"index": 0, "finish_reason": finish, "message": message}],
        "usage": {
            "prompt_tokens": 100,
            "completion_tokens": 27,
            "total_tokens": 127,
            "completion_tokens_details": {"reasoning_tokens": 7},
        },
    }
    return Response(body | fields)


class Server(ThreadingHTTPServer):
    """Answers from `script` in order, repeating its last entry, and keeps every request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        self.body = json.loads(content) if "json" in self.headers["content-type"] else content
        self.server.requests.append(self)
        script = self.server.script
        response = script.pop(0) if len(script) > 1 else script[0]
        if response == HANG:
            self.server.closing.wait()
        elif response != DROP:
            self.answer(response)

    def answer(self, response):
        body = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        headers = {"content-type": "application/json", "content-length": len(body)} | response.headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
