# yaml-language-server: $schema=../protocol.schema.json
input:
  AUDIENCE:
    type: string
    description: Who the explanation is for
    optional: true

types:
  Question:
    question: { type: string }
    answer: { type: string, description: What a good answer must contain }
  Quiz:
    questions: { type: "Question[]" }

variables:
  CONVERSATION: { type: string }
  QUIZ: { type: Quiz, description: The questions with their answers }

triggers:
  user-message:
    description: Ask for an explanation, or answer a question
    input:
      USER_MESSAGE: { type: string }
  quiz:
    description: Be quizzed on what was explained
    input:
      QUESTIONS: { type: integer, description: How many, default: 3 }

agent:
  model: anthropic/claude-sonnet-5-5
  system: system
  input: [AUDIENCE]

handlers:
  user-message:
    Take the message:
      block: add-message
      role: user
      prompt: message
      input: [USER_MESSAGE]
    Explain:
      block: next-message

  # The quiz is written in a thread of its own, so that its answers stay out of sight.
  quiz:
    Read the chat:
      block: serialize-thread
      output: CONVERSATION
    Start the examiner:
      block: start-thread
      thread: examiner
      system: examiner
    Ask for questions:
      block: add-message
      thread: examiner
      role: user
      prompt: quiz-request
      input: [CONVERSATION, QUESTIONS]
    Write the quiz:
      block: next-message
      thread: examiner
      independent: true
      responseType: Quiz
      output: QUIZ
      display: description
      description: Writing the quiz
    Hand it over:
      block: add-message
      role: user
      prompt: quiz-start
      input: [QUIZ]
      visible: false
    Ask the first question:
      block: next-message
