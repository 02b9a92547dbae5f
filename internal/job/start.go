package job

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/bootstrap/mpigroup"
	"gocomm/internal/job/bootstrap/tcpgroup"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/rendezvous"
	"gocomm/internal/job/watchdog"
	"gocomm/internal/job/wire"
)

// The values of Options.Bootstrap.
const (
	Auto = "auto"
	MPI  = "mpi"
	TCP  = "tcp"
)

// Start joins this process to the other ranks. After an error the ranks cannot talk to each other.
func Start(options Options) (*Job, error) {
	j := newJob(launcher.Detect(), options)
	if err := j.start(); err != nil {
		j.Watchdog.Stop()
		return nil, err
	}
	return j, nil
}

func (j *Job) start() error {
	world, err := j.connect()
	if err != nil {
		return err
	}
	j.Watchdog.Expect("start-up", j.options.StartupTimeout)
	j.setWorld(world)
	id := broadcast(j, rand.Text())
	j.id.Store(&id)
	j.startLiveness()
	return j.countHosts()
}

func (j *Job) connect() (bootstrap.Group, error) {
	if err := errors.Join(j.Launch.Validate(), j.Launch.AwaitParent()); err != nil {
		return nil, err
	}
	switch child := j.Launch.Child; {
	case child != nil && child.Error != "":
		return nil, reportedByParent{fault.Code(child.Code).Errorf("%s", child.Error)}
	case j.options.Bootstrap == MPI:
		return j.startMPI()
	case j.options.Bootstrap == TCP || !j.Launch.PrefersMPI():
		return j.startTCP()
	}
	world, err := j.startMPI()
	if !errors.As(err, new(mpigroup.NoLibraryError)) {
		return world, err
	}
	j.NoMPI = err
	world, err = j.startTCP()
	if err != nil {
		return nil, fmt.Errorf("%w. Without MPI: %w", j.NoMPI, err)
	}
	return world, nil
}

func (j *Job) startMPI() (bootstrap.Group, error) {
	j.Watchdog.Expect("start-up, waiting for all ranks to start MPI", j.options.StartupTimeout)
	restore := launcher.DetectMPI().HideSlurmStep()
	world, err := mpigroup.Start(j.options.AnyThread)
	restore()
	if err != nil {
		return nil, err
	}
	j.Bootstrap, j.MPIVersion, j.MPIPath = MPI, world.Library.Version, world.Library.Path
	if world.Size() == 1 && j.Launch.Size > 1 {
		return nil, errors.Join(j.ranksWouldRunAlone(), world.Close())
	}
	return world, nil
}

func (j *Job) ranksWouldRunAlone() error {
	l := j.Launch
	if l.Kind != launcher.MPI && l.Kind != launcher.Srun {
		return fmt.Errorf("%s is %d, but MPI sees 1 rank, so each would run alone. For host memory or --bootstrap mpi, "+
			"launch with mpirun or srun, or unset %[1]s to run one rank", l.SizeVariable, l.Size)
	}
	return fmt.Errorf("%s started %d ranks (%s), but %s (%s) sees 1, so each would run alone. "+
		"Use that library's own mpirun, set GOCOMM_MPI_LIB to the launcher's library, or give srun --mpi=pmix or --mpi=pmi2",
		l.Name, l.Size, l.SizeVariable, j.MPIVersion, j.MPIPath)
}

func (j *Job) startTCP() (bootstrap.Group, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config := tcpgroup.Config{
		Rank: j.Launch.Rank, Size: max(j.Launch.Size, 1), Hostname: hostname, HostID: hostname + " " + wire.Namespace(),
		Timeout: j.options.StartupTimeout, OnLost: j.onLost, OnAbort: j.onRemoteAbort,
	}
	if child := j.Launch.Child; child != nil {
		config.HostID = child.HostID
	}
	config.Rendezvous, err = rendezvous.For(j.Launch, hostname)
	if err != nil {
		return nil, err
	}
	j.Bootstrap = TCP
	j.Watchdog.Expect("start-up", 0) // Join has a timeout of its own, which names the missing ranks
	return tcpgroup.Join(config)
}

// reportedByParent is an error that the parent of -g has printed.
type reportedByParent struct{ error }

func (r reportedByParent) Unwrap() error { return r.error }

// ReportAlone prints an error that the ranks cannot share, such as one of Start, about once for the job.
// A rank that does not print it waits, because a launcher may kill all ranks when the first exits.
func ReportAlone(launch launcher.Launch, err error, say func(message any)) {
	var join tcpgroup.JoinError
	switch joining := errors.As(err, &join); {
	case errors.As(err, new(reportedByParent)):
	case joining && join.Reported:
		time.Sleep(signalDelay)
	case joining || launch.Rank == 0: // usually all ranks have the error
		say(err)
	case launch.Family != launcher.OpenMPI && launch.LocalRank != 0: // only Open MPI is sure to kill the rest
		time.Sleep(watchdog.Stagger(1))
	default:
		time.Sleep(watchdog.Stagger(launch.Rank))
		hostname, _ := os.Hostname()
		say(fmt.Sprintf("rank %d on %s: %v", launch.Rank, hostname, err))
	}
}
