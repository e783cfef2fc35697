"""A bot on discord.py, for check_chat_clients.py. Arguments: the service's address, and the token."""

from __future__ import annotations

import importlib
import io
import sys
from typing import Any

# They are installed only in this program's own environment.
discord: Any = importlib.import_module("discord")
yarl: Any = importlib.import_module("yarl")

url, token = sys.argv[1:]
discord.http.Route.BASE = f"{url}/api/v10"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(url.replace("http", "ws", 1))
client = discord.Client(intents=discord.Intents.default(), allowed_mentions=discord.AllowedMentions.none())


async def on_message(message: Any) -> None:
    channel = message.channel
    if message.author == client.user:
        return
    await channel.typing()
    history = [old.id async for old in channel.history(after=discord.Object(message.id - 1))]
    if history[0] != message.id:
        await channel.send("the history is wrong")
    elif message.guild and client.user in message.mentions:
        await channel.send(f"mentioned, quoting {message.reference.resolved.content}")
    elif message.attachments:
        file = message.attachments[0]
        await channel.send(file=discord.File(io.BytesIO(await file.read()), file.filename))
    elif message.content == "ask":
        view = discord.ui.View().add_item(discord.ui.Button(label="Approve", custom_id="approve:1"))
        await channel.send("May I?", view=view)
    else:
        for _ in range(2):
            await channel.send(f"text {message.content}", nonce=str(message.id))


async def on_interaction(press: Any) -> None:
    await press.response.send_message("Done", ephemeral=True)
    await press.user.send(f"{press.data['custom_id']} by {press.user.id}")


client.event(on_message)
client.event(on_interaction)
client.run(token, log_level=30)
