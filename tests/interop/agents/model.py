"""A scripted model on loopback, for Claude Code (/v1/messages) and Codex (/v1/responses).

    model.py [PORT]

If MODEL_KEY is set, a request without that key gets a 401.

The prompt is the script. Steps are joined by " then ":
    think N        stream text for N seconds before the next step
    write FILE     create FILE with the agent's edit tool
    run COMMAND    run COMMAND with its shell tool (Codex asks to leave its own sandbox)
    try COMMAND    the same, but Codex stays in its own sandbox
    ask            a multiple-choice question (Claude Code)
    fail STATUS    answer with that HTTP error
    say TEXT       end the turn with TEXT
"""

import json
import os
import re
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VERBS = r"(?:think|write|run|try|ask|fail|say)\b"
TOOL_STEPS = ("write", "run", "try", "ask")


def script_in(text):
    for line in reversed(text.strip().splitlines()):
        if re.match(VERBS, line):
            return [(step.split(" ", 1) + [""])[:2] for step in line.split(" then ")]


def next_turn(events):
    """From ("user", text) and ("result", "") events: seconds to think, and the step that follows."""
    script, answered = [], 0
    for kind, text in events:
        if kind == "result":
            answered += 1
        elif found := script_in(text):
            script, answered = found, 0
    seconds = 0
    for verb, argument in script:
        if answered:
            answered -= verb in TOOL_STEPS
        elif verb == "think":
            seconds += float(argument)
        else:
            return seconds, verb, argument
    return seconds, "say", "All finished."


def source_of(path):
    return f"def {re.sub(r'[^a-z]', '_', os.path.basename(path).split('.')[0])}(a, b):\n    return a, b\n"


QUESTION = {
    "question": "Which database should I use?",
    "header": "Database",
    "options": [{"label": "SQLite", "description": "One file"}, {"label": "Postgres", "description": "A server"}],
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def begin(self):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())
        self.wfile.flush()

    def words(self, seconds, verb, argument):
        for _ in range(int(seconds * 2)):
            time.sleep(0.5)
            yield "hm "
        yield argument if verb == "say" else f"Next: {verb}."

    def do_GET(self):
        self.reply({"data": [], "models": []})

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        tools = [tool.get("name") for tool in body.get("tools") or []]
        keys = (self.headers.get("x-api-key"), self.headers.get("authorization", "").removeprefix("Bearer "))
        if "MODEL_KEY" in os.environ and os.environ["MODEL_KEY"] not in keys:
            self.reply({"error": {"type": "authentication_error", "message": "wrong key"}}, 401)
        elif "count_tokens" in self.path:
            self.reply({"input_tokens": 10})
        elif "/messages" in self.path:
            self.claude(body, tools)
        else:
            self.codex(body, tools)

    def claude(self, body, tools):
        events = []
        for message in body["messages"]:
            parts = message["content"]
            for part in [{"type": "text", "text": parts}] if isinstance(parts, str) else parts:
                if part["type"] == "tool_result":
                    events.append(("result", ""))
                elif part["type"] == "text" and message["role"] == "user":
                    events.append(("user", part["text"]))
        seconds, verb, argument = next_turn(events) if tools else (0, "say", '{"title": "Add a feature"}')
        if verb == "fail":
            return self.reply(
                {"type": "error", "error": {"type": "api_error", "message": "scripted failure"}}, int(argument)
            )
        folder = re.search(r"orking directory: (/[^\\\s]*)", json.dumps(body))
        call = {
            "write": (
                "Write",
                {
                    "file_path": os.path.join(folder[1] if folder else "/workspace", argument),
                    "content": source_of(argument),
                },
            ),
            "run": ("Bash", {"command": argument, "description": "Run a command"}),
            "try": ("Bash", {"command": argument, "description": "Run a command"}),
            "ask": ("AskUserQuestion", {"questions": [{**QUESTION, "multiSelect": False}]}),
        }.get(verb)
        usage = {"input_tokens": 10, "output_tokens": 10}
        self.begin()
        self.event(
            "message_start",
            message={
                "id": "msg_" + uuid.uuid4().hex,
                "type": "message",
                "role": "assistant",
                "model": body["model"],
                "content": [],
                "usage": usage,
            },
        )
        self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for text in self.words(seconds, verb, argument):
            self.event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})
        self.event("content_block_stop", index=0)
        if call:
            self.event(
                "content_block_start",
                index=1,
                content_block={"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex, "name": call[0], "input": {}},
            )
            self.event(
                "content_block_delta", index=1, delta={"type": "input_json_delta", "partial_json": json.dumps(call[1])}
            )
            self.event("content_block_stop", index=1)
        self.event("message_delta", delta={"stop_reason": "tool_use" if call else "end_turn"}, usage=usage)
        self.event("message_stop")

    def codex(self, body, tools):
        events = []
        for item in body["input"]:
            if item.get("type", "").endswith("_output"):
                events.append(("result", ""))
            elif item.get("role") == "user":
                events += [("user", part.get("text", "")) for part in item["content"]]
        seconds, verb, argument = next_turn(events) if tools else (0, "say", '{"title": "Add a feature"}')
        if verb == "fail":
            return self.reply({"error": {"message": "scripted failure"}}, int(argument))
        added = "".join("+" + line for line in source_of(argument).splitlines(True))
        patch = f"*** Begin Patch\n*** Add File: {argument}\n{added}*** End Patch"
        call = {
            "write": ("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF\n"}),
            "run": (
                "exec_command",
                {"cmd": argument, "sandbox_permissions": "require_escalated", "justification": "May I run this?"},
            ),
            "try": ("exec_command", {"cmd": argument}),
        }.get(verb)
        ident, said = uuid.uuid4().hex, ""
        message = {"type": "message", "id": "msg_" + ident, "role": "assistant", "content": []}
        self.begin()
        self.event("response.created", response={"id": "resp_" + ident})
        self.event("response.output_item.added", output_index=0, item=message)
        for text in self.words(seconds, verb, argument):
            said += text
            self.event("response.output_text.delta", output_index=0, item_id=message["id"], delta=text)
        self.event(
            "response.output_item.done",
            output_index=0,
            item={**message, "content": [{"type": "output_text", "text": said}]},
        )
        if call:
            self.event(
                "response.output_item.done",
                output_index=1,
                item={
                    "type": "function_call",
                    "call_id": "call_" + ident,
                    "name": call[0],
                    "arguments": json.dumps(call[1]),
                },
            )
        self.event(
            "response.completed",
            response={"id": "resp_" + ident, "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}},
        )


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8999), Handler)
server.serve_forever()
