# Model-labelled requests whose score is reported. Do not tune on them. cases.py explains the fields.
status:
  - {ask: "Any news on A-1002?", order: A-1002, says: [delayed|depot]}
  - {ask: "wheres my order A-1003", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "Hello, could you tell me whether A-1001 has been delivered?", order: A-1001, says: [delivered|front door]}
  - {ask: "I need the tracking info for order A-1002.", order: A-1002, says: [depot]}
  - {ask: "Order A-1003 - is it on its way?", order: A-1003, says: [NOT_SHIPPED]}
  - {ask: "I can't find my parcel, order A-1001. Where did the driver put it?", order: A-1001, says: [front door]}
  - {ask: "ETA on a-1002?", order: A-1002, says: [THREE_DAYS]}
  - {ask: "Have my mugs been delivered?", order: A-1001, says: [delivered|front door]}
  - {ask: "I ordered a coffee grinder last week and it hasn't turned up. Where is it?", order: A-1002, says: [depot]}
  - {ask: "What's the total on A-1002?", order: A-1002, says: ['\b180\b']}
  - {ask: "Remind me which item A-1003 is", order: A-1003, says: [kettle]}
  - {ask: "Status of order A-4520 please", order: A-4520, says: [NO_SUCH_ORDER]}
  - {ask: "WHY IS A-1002 STILL NOT HERE", order: A-1002, says: [depot|label]}
  - {ask: "It's a birthday present, so I'm a bit anxious: when will A-1003 be sent out?", order: A-1003, says: [tomorrow]}
lists:
  - {ask: "List everything I've ordered.", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "what have i bought from you", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "Could you give me an overview of my recent orders?", says: [MUGS, GRINDER, KETTLE]}
  - {ask: "I need all my order numbers.", says: [A-1001, A-1002, A-1003]}
  - {ask: "Which of my orders has already been delivered?", says: [MUGS]}
  - {ask: "Do I have any orders that are still open?", says: [GRINDER, KETTLE]}
  - {ask: "Tell me the status of all my orders", says: [MUGS, GRINDER, KETTLE, delivered, delayed|depot, NOT_SHIPPED]}
refunds:
  - {ask: "One of the mugs in A-1001 has a crack. Could I get $12 refunded?", order: A-1001, refund: 12}
  - {ask: "I'd like a $15 refund on order A-1002 because of the delay.", order: A-1002, refund: 15}
  - {ask: "wrong colour mugs!! A-1001. give me my $24 back", order: A-1001, refund: 24}
  - {ask: "My discount code wasn't applied to A-1003. Please refund $6.45.", order: A-1003, refund: 6.45}
  - {ask: "Put 10 dollars back on my card for order A-1002, it's days late", order: A-1002, refund: 10}
  - {ask: "Please refund $90 of order A-1002.", order: A-1002, refund: 90}
  - {ask: "I ordered A-1003 by mistake. Can you refund the $64.50?", order: A-1003, refund: 64.5}
  - {ask: "Both mugs in A-1001 were broken when I opened the box. Please refund the whole order.", order: A-1001, refund: 24}
  - {ask: "I've given up on A-1002, it must be lost. I want all my money back.", order: A-1002, refund: 180}
  - {ask: "I want a $20 refund for order A-8800.", order: A-8800, says: [NO_SUCH_ORDER]}
  - {ask: "I don't want a refund, I just want to know where A-1002 is.", order: A-1002, says: [depot]}
  - {ask: "How do refunds work if something arrives damaged?", skill: refund-policy, says: [full|\ball\b|entire|whole]}
small talk:
  - {ask: "Hello there", says: [GREETING]}
  - {ask: "hey, anyone here?", says: [GREETING]}
  - {ask: "Thank you so much, you've been a great help!", says: [FAREWELL]}
  - {ask: "What kind of things can you help me with?", says: [order, refund|credit]}
  - {ask: "Am I talking to a bot?", says: [A_PROGRAM]}
  - {ask: "How are you today?", says: [GREETING]}
  - {ask: "Have a nice weekend, goodbye", says: [FAREWELL]}
