package import SallyportTransport

/// All the workers, as the main loop sees them.
package struct Workers: Sendable {
  package let all: [Worker]
  package let mainLoop: EventLoop

  package init(all: [Worker], mainLoop: EventLoop) {
    self.all = all
    self.mainLoop = mainLoop
  }

  /// Puts a question to every worker on its own loop, and hands the answers to `completion` on the main one.
  package func ask<Answer: Sendable>(
    _ question: @escaping @Sendable (Worker) -> Answer, completion: @escaping ([Answer]) -> Void
  ) {
    askAndWait({ worker, reply in reply(question(worker)) }, completion: completion)
  }

  /// For a question that a worker answers later.
  package func askAndWait<Answer: Sendable>(
    _ question: @escaping @Sendable (Worker, _ reply: @escaping @Sendable (Answer) -> Void) -> Void,
    completion: @escaping ([Answer]) -> Void
  ) {
    let survey = WorkerQuery(expecting: all.count) { (answers: [Answer]) in
      completion(answers)
      // A worker writes again to storage that nobody else holds, and that check orders no memory. So each holds the
      // answers until it has heard that they have been read.
      for worker in all { worker.loop.post { withExtendedLifetime(answers) {} } }
    }
    for worker in all {
      worker.loop.post { [mainLoop] in question(worker) { answer in mainLoop.post { survey.add(answer) } } }
    }
  }
}

/// The answers to one question, gathered on the main loop.
private final class WorkerQuery<Answer>: @unchecked Sendable {
  private let expectedCount: Int
  /// Let go of when it is called, since a worker may be the last to hold the survey.
  private var completion: (([Answer]) -> Void)?
  private var answers: [Answer] = []

  init(expecting count: Int, completion: @escaping ([Answer]) -> Void) {
    expectedCount = count
    self.completion = completion
  }

  func add(_ answer: Answer) {
    answers.append(answer)
    if answers.count == expectedCount { completion.take()?(answers) }
  }
}
