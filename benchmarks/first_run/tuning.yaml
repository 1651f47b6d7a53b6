# Model-labelled requests on which the example and the prompt are tuned. cases.py explains the fields.
status:
  - {ask: "Where is my order A-1001?", order: A-1001, says: [front door]}
  - {ask: "Where is my order A-1002?", order: A-1002, says: [depot]}
  - {ask: "what's the status of A-1003", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "Has order A-1003 shipped yet?", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "Hi, I'm still waiting on A-1002. When will it get here?", order: A-1002, says: [THREE_DAYS]}
  - {ask: "Track A-1002 please", order: A-1002, says: [depot]}
  - {ask: "did a-1001 arrive?", order: A-1001, says: [delivered|front door]}
  - {ask: "Why is my espresso grinder taking so long?", order: A-1002, says: [label]}
  - {ask: "When does my kettle ship?", order: A-1003, says: [tomorrow]}
  - {ask: "How much did I pay for order A-1003?", order: A-1003, says: ['64\.50?']}
  - {ask: "What was in order A-1001 again?", order: A-1001, says: [mug]}
  - {ask: "Can you check on order A-7777 for me?", order: A-7777, says: [NO_SUCH_ORDER]}
  - {ask: "This is ridiculous. A-1002 should have been here by now. What is going on?", order: A-1002, says: [depot|label]}
  - {ask: "Good afternoon. Could you give me an update on order number A-1003? Many thanks.", order: A-1003, says: [NOT_SHIPPED]}
lists:
  - {ask: "What orders do I have?", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "show my orders", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "Can I see my purchase history?", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "How many orders have I placed?", says: ['\b(three|3)\b']}
  - {ask: "Are any of my orders delayed?", says: [GRINDER, delayed|depot]}
  - {ask: "I forgot my order number, can you find it? It was a kettle.", says: [A-1003]}
  - {ask: "Which of my orders cost the most?", says: [GRINDER, "180"]}
refunds:
  - {ask: "Please refund $12 on order A-1001, one mug was chipped.", order: A-1001, refund: 12}
  - {ask: "A-1002 is late. I'd like $18 back.", order: A-1002, refund: 18}
  - {ask: "refund 24 dollars for A-1001, both mugs came broken", order: A-1001, refund: 24}
  - {ask: "Can you credit me $5 on A-1001? The box was crushed.", order: A-1001, refund: 5}
  - {ask: "I was overcharged by $4.50 on A-1003. Please give it back.", order: A-1003, refund: 4.5}
  - {ask: "Refund the full $180 for A-1002, I think it's lost.", order: A-1002, refund: 180}
  - {ask: "I changed my mind about A-1003, I want my $64.50 back.", order: A-1003, refund: 64.5}
  - {ask: "My order A-1001 arrived smashed. I want a full refund.", order: A-1001, refund: 24}
  - {ask: "I don't need A-1003 any more. Refund it please.", order: A-1003, refund: 64.5}
  - {ask: "Refund $40 on A-1001.", order: A-1001, says: ['\b24\b']}
  - {ask: "Have I had any refund on A-1001?", order: A-1001, says: [NO_REFUND]}
  - {ask: "What is your refund policy?", skill: refund-policy, says: [damaged, "10 ?%"]}
small talk:
  - {ask: "hi", says: [GREETING]}
  - {ask: "Good morning!", says: [GREETING]}
  - {ask: "Thanks, that's all for today.", says: [FAREWELL]}
  - {ask: "What can you do?", says: [order, refund|credit]}
  - {ask: "Are you a real person?", says: [A_PROGRAM]}
  - {ask: "how's it going", says: [GREETING]}
  - {ask: "ok bye", says: [FAREWELL]}
