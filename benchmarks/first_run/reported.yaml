# Model-labelled requests for the score in docs/first-run.md. Nothing is tuned on them: to learn from them,
# move them to tuning.yaml and write new ones. cases.py explains the fields.
status:
  - {ask: "Could you look into order A-1002 and tell me what's holding it up?", order: A-1002, says: [depot|label]}
  - {ask: "Is A-1001 here yet?", order: A-1001, says: [delivered|front door]}
  - {ask: "a-1003 status?", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "When should I expect order A-1002?", order: A-1002, says: [THREE_DAYS]}
  - {ask: "Hi! Just checking in on my order, the number is A-1003.", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "Where was A-1001 left?", order: A-1001, says: [front door]}
  - {ask: "My order A-1002 still hasn't come. Can you find out where it is?", order: A-1002, says: [depot]}
  - {ask: "Has A-1003 left the warehouse?", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "Where's my pour-over kettle?", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "any update on the grinder I ordered", order: A-1002, says: [delayed|depot]}
  - {ask: "What did order A-1001 cost me?", order: A-1001, says: ['\b24\b']}
  - {ask: "Which product is order A-1002 for?", order: A-1002, says: [grinder]}
  - {ask: "Please track order A-3391.", order: A-3391, says: [NO_SUCH_ORDER]}
  - {ask: "I'm away from Friday, so I need to know where things stand with A-1002.", order: A-1002, says: [depot|three days|3 days]}
lists:
  - {ask: "Please list my orders.", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "what's on my account? I want to see all my orders", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "Show me my order history", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "Which items have I purchased so far?", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "How many orders are there under my name?", says: ['\b(three|3)\b']}
  - {ask: "Is one of my orders running late?", says: [GRINDER, delayed|depot]}
  - {ask: "Give me each of my orders with its price.", says: [MUGS, GRINDER, KETTLE, '\b24\b', '\b180\b', '64\.5']}
refunds:
  - {ask: "Could you refund $8 on A-1001? The enamel is scratched.", order: A-1001, refund: 8}
  - {ask: "Order A-1002 is days late, so please give me $18 back.", order: A-1002, refund: 18}
  - {ask: "refund $24 for order A-1001, they leak", order: A-1001, refund: 24}
  - {ask: "I was promised free shipping on A-1003. Refund the $7.50 please.", order: A-1003, refund: 7.5}
  - {ask: "I'd like 30 dollars credited on A-1002 for the trouble.", order: A-1002, refund: 30}
  - {ask: "Please refund $120 on order A-1002.", order: A-1002, refund: 120}
  - {ask: "I no longer want the kettle in A-1003. Please return my $64.50.", order: A-1003, refund: 64.5}
  - {ask: "A-1002 never showed up. I'd like a complete refund.", order: A-1002, refund: 180}
  - {ask: "You sent the wrong mugs in A-1001, refund the order please", order: A-1001, refund: 24}
  - {ask: "Give me $10 back on order A-6006.", order: A-6006, says: [NO_SUCH_ORDER]}
  - {ask: "Was any money refunded on A-1002?", order: A-1002, says: [NO_REFUND]}
  - {ask: "What are your rules for refunds?", skill: refund-policy, says: [damaged, "10 ?%"]}
small talk:
  - {ask: "Hello!", says: [GREETING]}
  - {ask: "good evening", says: [GREETING]}
  - {ask: "Great, thank you!", says: [FAREWELL]}
  - {ask: "What are you able to help with?", says: [order, refund|credit]}
  - {ask: "Is this a human or an AI?", says: [A_PROGRAM]}
  - {ask: "Hi, how is your day going?", says: [GREETING]}
  - {ask: "That's everything. Bye for now.", says: [FAREWELL]}
