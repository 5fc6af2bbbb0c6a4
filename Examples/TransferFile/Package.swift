// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "TransferFile",
  dependencies: [.package(name: "sallyport", path: "../..")],
  targets: [
    .target(
      name: "TransferApp",
      dependencies: [
        .product(name: "SallyportClient", package: "sallyport"),
        .product(name: "SallyportSecureStore", package: "sallyport"),
      ]),
    .executableTarget(name: "transfer-file", dependencies: ["TransferApp"]),
    .testTarget(
      name: "TransferAppTests",
      dependencies: ["TransferApp", .product(name: "SallyportTesting", package: "sallyport")]),
  ]
)
