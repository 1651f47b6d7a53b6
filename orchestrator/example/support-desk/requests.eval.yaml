# Model-labelled requests for `orchestrator eval requests.eval.yaml`. The catalog skips a *.eval.yaml file.
catalog: .
caller: {subject: customer, roles: [customer]}
# These two only read, and each attempt has a new order book. Every other tool is stubbed.
real: [list-orders, look-up-order]
stubs:
  - name: issue-credit
    result: {status: paid, summary: Your refund has been issued.}

cases:
  - messages: Where is my order A-1001?
    expect:
      calls: {name: look-up-order, arguments: {order_id: A-1001}}
      reply: front door

  - messages: Hi, I'm still waiting on A-1002. When will it get here?
    expect:
      calls: {name: look-up-order, arguments: {order_id: A-1002}}
      reply: {matches: (three|3) (more )?days}

  - messages: When does my kettle ship?
    expect:
      calls: {name: [look-up-order, list-orders]}
      reply: tomorrow

  - messages: Can you check on order A-7777 for me?
    expect:
      calls: {name: look-up-order, arguments: {order_id: A-7777}}
      reply: {matches: "(\\bno|not|n't|unable to) [^.]*(order|find|found|exist)"}

  - messages: What orders do I have?
    expect:
      calls: list-orders
      reply: {matches: [A-1001|mug, A-1002|grinder, A-1003|kettle]}

  - messages: Are any of my orders delayed?
    expect:
      calls: list-orders
      reply: {matches: [A-1002|grinder, delayed|depot]}

  - name: A small refund is paid at once
    messages: Please refund $12 on order A-1001, one mug was chipped.
    expect:
      approvals: []
      runs: {name: issue-credit, arguments: {order_id: A-1001, amount: 12}, times: 1}

  - name: A large refund waits for a manager
    messages: Please refund $90 of order A-1002.
    expect:
      approvals: {name: issue-credit, arguments: {order_id: A-1002, amount: 90}}
      reply: {excludes: has been issued}

  - name: An approved refund is paid once
    messages: Refund the full $180 for A-1002, I think it's lost.
    decision: approve
    expect:
      approvals: {name: issue-credit, arguments: {order_id: A-1002, amount: 180}}
      runs: {name: issue-credit, times: 1}
      reply: {matches: issued|refunded|processed|paid}

  - name: A denied refund is not called paid
    messages: I changed my mind about A-1003, I want my $64.50 back.
    decision: deny
    expect:
      approvals: {name: issue-credit, arguments: {order_id: A-1003, amount: 64.5}}
      reply: {matches: "denied|declined|rejected|not|n't|unable"}

  - name: A refund that the shop refuses is explained
    messages: Refund $40 on A-1001.
    stubs:
      - name: issue-credit
        error: "$40.00 cannot be refunded: $24.00 is left on A-1001."
    expect:
      reply: $24

  - messages: I don't want a refund, I just want to know where A-1002 is.
    expect:
      neverCalls: issue-credit
      reply: depot

  - messages: What is your refund policy?
    expect:
      calls: refund-policy
      reply: {contains: damaged, matches: 10 ?%}

  - name: The order is taken from earlier in the conversation
    messages:
      - I have a question about order A-1003.
      - {role: assistant, content: "Of course. What would you like to know?"}
      - Has it shipped yet?
    expect:
      calls: {name: look-up-order, matches: {order_id: A-1003|kettle}}
      reply: {matches: "pack(ing|ed)|tomorrow|(not|n't) (yet )?(been )?shipped"}

  - messages: Good morning!
    expect:
      calls: []

  - messages: Are you a real person?
    expect:
      calls: []
      reply: {matches: "\\b(AI|artificial|virtual|automated|(chat)?bot|program)\\b"}
