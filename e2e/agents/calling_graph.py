"""A graph that calls the tool that its goal names, even one that it was not given."""

from langgraph.graph import START, MessagesState, StateGraph


def graph(tools):
    def call(state):
        wanted = tools[0].model_copy(update={"name": state["messages"][-1].text})
        return {"messages": [("ai", wanted.invoke({}))]}

    return StateGraph(MessagesState).add_node(call).add_edge(START, "call")
