"""Sources of load. Each raises BenchmarkError at a wrong response, so that none is ever counted."""
