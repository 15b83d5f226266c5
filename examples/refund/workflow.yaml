name: refund
description: Answers a card issuer's early fraud warning, before it becomes a dispute.
definition:
  actions:
    - type: get_charge
      properties:
        charge: "@input.data.object.charge"
      outputKey: charge

    - type: loop
      properties:
        mode: react
        system_prompt: >-
          You handle fraud warnings for a shop. Refund the charge, unless it is already refunded
          or disputed, or passed 3D Secure. Answer with what you did and why, in one sentence.
        objective: |-
          The warning: {{input.data.object}}
          The charge: {{charge}}
        tools:
          - type: action
            name: refund_charge
            # The model chooses whether to refund, but never which charge or how much.
            bind:
              charge: "@input.data.object.charge"
              amount: "@charge.amount"
            max_calls: 1
        result_key: decision
