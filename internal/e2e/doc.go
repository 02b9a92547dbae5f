// Package e2e holds the tests that launch the real binary under a real mpirun, and the simulated
// GPU, in testdata/sim, that they run the NCCL backend on.
package e2e
