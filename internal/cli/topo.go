package cli

import (
	"github.com/urfave/cli/v2"

	"gocomm/internal/job"
	"gocomm/internal/measure/survey"
)

var topoCommand = command{
	name:     "topo",
	summary:  "show the hosts' GPUs, links, NICs, CPU binding and libraries",
	examples: []string{"gocomm topo", "mpirun -np 16 gocomm topo --output hosts.json"},
	launched: true,
	flags:    func() []cli.Flag { return answerFlags("") },
	read: func(v *values) task {
		to := v.destination()
		return task{
			startupTimeout: job.DefaultStartupTimeout,
			onEveryRank: func(r rank) error {
				hosts, err := survey.Job(r.job)
				if err != nil || r.job.Rank != 0 {
					return err
				}
				if noMPI := r.job.NoMPI; noMPI != nil && hosts[0].Ranks[0].GPU == nil { // with a GPU, gocomm does not need it
					hosts[0].Problems = append(hosts[0].Problems, noMPI.Error())
				}
				return to.Publish(r.stdout, survey.Describe(hosts, r.job.Bootstrap))
			},
		}
	},
}
