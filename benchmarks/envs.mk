.PHONY: bench-envs bench-ppo

bench-envs: install
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/envs_speed.py

bench-ppo: install-dev
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/envs_learning.py out/ppo
