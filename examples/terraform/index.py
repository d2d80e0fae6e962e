import time


def handler(event: object, context: object) -> str:
    time.sleep(1)
    return "ok"
