

def test_an_early_qwen_code_chat_has_the_same_layout():
    messages = [user("你好"), reply("A", type="qwen"), user("再见"), reply("B", 120, type="qwen")]
    assert reported(opened(HEADER | {"messages": messages})) == [100, 120]
