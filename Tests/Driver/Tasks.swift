import FoundationEssentials
import SallyportClient

let taskCommands: Commands = [
  "data": { arguments, driver in
    let task = try driver.object(arguments.target, as: Session.self).task(with: Request(arguments, driver: driver))
    let (body, response) = try await task.data()
    return [
      "url": response.url, "status": response.status, "headers": response.headers, "body": body,
      "metrics": task.metrics?.asJSON,
    ]
  }
]
