"""One agent with one tool, through Google's or Azure's client: `clouds.py CLIENT whole|stream`."""

import sys

TASK, PROMPT = "Is it raining in Oslo?", "You are the forecaster."
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": False}


def weather(city: str) -> str:
    """Tells the weather."""
    return f"rain in {city}"


def with_gemini(is_streamed):
    from google import genai

    with genai.Client() as client:
        config = {"system_instruction": PROMPT, "tools": [weather], "temperature": 0.5}
        chat = client.chats.create(model="gemini-3-flash-preview", config=config)
        if not is_streamed:
            return chat.send_message(TASK).text
        return "".join(part.text or "" for chunk in chat.send_message_stream(TASK) for part in chunk.parts or [])


def with_azure(is_streamed):
    import openai

    client = openai.AzureOpenAI(api_version="2024-10-21")
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": TASK}]
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA, "strict": True}}]
    while True:
        with client.chat.completions.stream(model="prod", messages=messages, tools=tools) as stream:
            # This fails on a chunk without choices, for which the program did not ask.
            [event.chunk.choices[0] for event in stream if event.type == "chunk"]
            reply = stream.get_final_completion().choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.to_dict())
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": weather(**call.function.parsed_arguments)})


def with_azure_responses(is_streamed):
    import json

    import openai

    client = openai.AzureOpenAI(api_version="2025-04-01-preview")
    turn = {"input": TASK, "conversation": client.conversations.create().id}
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": True}]
    while True:
        reply = client.responses.create(model="prod", instructions=PROMPT, tools=tools, **turn)
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        turn["input"] = [{"type": "function_call_output", "call_id": call.call_id, "output": weather(**json.loads(call.arguments))} for call in calls]


def with_langchain(is_streamed):
    from langchain_openai import ChatOpenAI

    first, *rest = ChatOpenAI(model="gpt-4o").stream(TASK)
    return f"LangChain counted {sum(rest, first).usage_metadata['total_tokens']}"


print(globals()["with_" + sys.argv[1]](sys.argv[2] == "stream"))
