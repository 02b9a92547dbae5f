package fault

import (
	"os"
	"os/signal"
	"syscall"
)

// StopSignals catches the signals by which users and schedulers end a job.
func StopSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU)
	if !signal.Ignored(syscall.SIGHUP) { // by nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// StoppedBy returns an error whose exit code is the one that a shell gives for the signal.
func StoppedBy(received os.Signal) error {
	number, _ := received.(syscall.Signal)
	return Code(128+number).Errorf("stopped by a signal (%s)", received)
}
