package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/predict"
)

var idealCommand = command{
	name:     "ideal",
	summary:  "the ideal bus bandwidth of a described cluster",
	examples: []string{"gocomm ideal --routine allreduce --ranks 16 --nodes 2 --intra-bw 450 --inter-bw 400"},
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			flag("", "routine", "allreduce", "NAME: allreduce, allgather, reducescatter, broadcast, reduce or alltoall"),
			flag("", "ranks", "", "N: the number of ranks in the group, one for each GPU"),
			flag("", "nodes", "1", "N: the number of nodes that the ranks are on"),
		}, linkFlags(""), answerFlags(""))
	},
	read: func(v *values) task {
		r, to := read(v, "routine", routine.Parse), v.destination()
		c := bw.Cluster{
			Ranks: v.optionalWhole("ranks"), Nodes: int(v.whole("nodes", 1)), Intra: v.bandwidth("intra-bw"), Inter: v.bandwidth("inter-bw"),
		}
		switch {
		case c.Ranks == 0:
			v.refuse("--ranks is missing; see gocomm ideal --help")
		case c.Nodes > c.Ranks:
			v.refuse("--nodes %d is more than --ranks %d", c.Nodes, c.Ranks)
		case r.Flow() == routine.Direct:
		case c.Intra == 0 && c.Ranks > c.Nodes:
			v.refuse("--intra-bw is missing: ranks that share a node need it")
		case c.Inter == 0 && c.Nodes > 1:
			v.refuse("--inter-bw is missing: several nodes need it")
		}
		return task{alone: func() error { return to.Publish(v.stdout, predict.Ideal(r, c)) }}
	},
}
