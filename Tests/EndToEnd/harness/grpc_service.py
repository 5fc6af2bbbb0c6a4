"""A grpcio server with one method for each kind of call. Messages are plain bytes, so there is nothing to compile."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from harness.origins import Origin
from harness.waiting import WAIT_TIMEOUT


def read_bytes(path):
    return Path(path).read_bytes()


class GrpcServer(Origin):
    """A gRPC server with TLS, whose service is named Words."""

    def __init__(self, lab):
        self.lingering_call_ended = threading.Event()
        methods = {
            "Reverse": grpc.unary_unary_rpc_method_handler(_reverse),
            "Split": grpc.unary_stream_rpc_method_handler(lambda request, _: iter(request.split())),
            "Join": grpc.stream_unary_rpc_method_handler(lambda requests, _: b" ".join(requests)),
            "Shout": grpc.stream_stream_rpc_method_handler(lambda requests, _: map(bytes.upper, requests)),
            "Fail": grpc.unary_stream_rpc_method_handler(_fail_after),
            "Linger": grpc.stream_stream_rpc_method_handler(self._linger),
        }
        server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("Words", methods)])
        identity = read_bytes(lab.pki.key("server")), read_bytes(lab.pki.certificate("server"))
        super().__init__(server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([identity])), "https")
        server.start()
        lab.callback(lambda: server.stop(grace=None).wait(WAIT_TIMEOUT))

    def _linger(self, requests, context):
        context.add_callback(self.lingering_call_ended.set)
        yield next(requests)
        # Outlasts the scenario's own wait, so that only the client can have ended the call.
        self.lingering_call_ended.wait(2 * WAIT_TIMEOUT)


def _reverse(request, context):
    metadata = [(name, value) for name, value in context.invocation_metadata() if name.startswith("x-")]
    context.send_initial_metadata(metadata)
    context.set_trailing_metadata([(name.replace("x-", "x-last-"), value) for name, value in metadata])
    return request[::-1]


def _fail_after(request, context):
    yield from request.split()
    context.set_trailing_metadata([("x-hint", "look elsewhere")])
    context.abort(grpc.StatusCode.NOT_FOUND, "no more words: 100% gone")
