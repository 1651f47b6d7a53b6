"""The least HTTP that a library needs: one FastAPI route, on the same server as ours."""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse


async def serve(whole: Callable[[str], Awaitable[str]], pieces: Callable[[str], AsyncIterator[str]]) -> None:
    app = FastAPI()

    @app.post("/turn")
    async def turn(request: Request):
        body = await request.json()
        if not body["stream"]:
            return JSONResponse(await whole(body["message"]))
        frames = (f"data: {json.dumps(piece)}\n\n" async for piece in pieces(body["message"]))
        return StreamingResponse(frames, media_type="text/event-stream")

    config = uvicorn.Config(
        app, "127.0.0.1", int(os.environ["PORT"]), access_log=False, timeout_keep_alive=75
    )
    await uvicorn.Server(config).serve()
