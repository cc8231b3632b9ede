.PHONY: bench-traces

bench-traces: install
	$(BIN)/python benchmarks/traces_reading.py
