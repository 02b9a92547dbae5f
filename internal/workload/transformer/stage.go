package transformer

import (
	"math"
	"slices"
)

// Stage is what one rank of a pipeline stage holds. Without a pipeline it has every layer.
type Stage struct {
	Index int // counted from 0
	Alike int // the stages that hold the same, of which this is the first

	*placement
	layers      []repeatedLayer
	first, last bool
	// outer is the embedding and the head, where the stage has them. FSDP gathers them as one.
	outer shard
}

type repeatedLayer struct {
	*Layer
	shard
	count int64
}

// placement is what the stages of a layout share.
type placement struct {
	model  *Model
	layout Layout
	groups [Axes]Group
	// The ranks that hold the same shard of a dense weight, of an expert, and of a tied embedding.
	denseCopies, expertCopies, tiedCopies Group
}

// Batch is a step's work for one data-parallel rank.
type Batch struct {
	Tokens        int // in each microbatch, before context parallelism divides them
	Microbatches  int
	Checkpointing bool // each layer's forward pass runs again before its backward
}

// Stages returns the distinct stages of a layout that Check accepts.
func (m *Model) Stages(layout Layout, gpusPerNode int) (stages []*Stage) {
	p := &placement{
		model: m, layout: layout, tiedCopies: layout.ends(gpusPerNode),
		denseCopies: layout.group(gpusPerNode, CP, EP, DP), expertCopies: layout.group(gpusPerNode, CP, DP),
	}
	for axis := range Axes {
		p.groups[axis] = layout.group(gpusPerNode, axis)
	}
	each := len(m.Layers) / layout.PP
	layersOf := func(index int) []*Layer { return m.Layers[index*each : (index+1)*each] }
	for index := range layout.PP {
		same := slices.IndexFunc(stages, func(s *Stage) bool { return !s.first && slices.Equal(layersOf(s.Index), layersOf(index)) })
		if same >= 0 && index < layout.PP-1 {
			stages[same].Alike++
		} else {
			stages = append(stages, p.stage(index, layersOf(index)))
		}
	}
	return stages
}

func (p *placement) stage(index int, layers []*Layer) *Stage {
	s := &Stage{Index: index, Alike: 1, placement: p, first: index == 0, last: index == p.layout.PP-1}
	for _, layer := range layers {
		at := slices.IndexFunc(s.layers, func(r repeatedLayer) bool { return r.Layer == layer })
		if at < 0 {
			at, s.layers = len(s.layers), append(s.layers, repeatedLayer{Layer: layer, shard: layer.shard(p.layout)})
		}
		s.layers[at].count++
	}
	head := p.model.Head.shard(p.layout)
	if s.first {
		s.outer = p.model.Embedding.shard(p.layout)
	}
	if s.last {
		s.outer.dense += head.dense
		s.outer.output += head.output
	}
	if s.last && !s.first {
		s.outer.dense += head.tied
	}
	if s.first != s.last {
		s.outer.tied = head.tied
	}
	return s
}

// tokens returns those of a microbatch that one rank computes.
func (s *Stage) tokens(b Batch) float64 { return float64(b.Tokens / s.layout.CP) }

// FLOPs returns one rank's work for one microbatch in each pass.
func (s *Stage) FLOPs(b Batch, sequence int) (forward, backward float64) {
	var layers, outer float64
	for _, l := range s.layers {
		layers += float64(l.count) * l.flops(s.layout.TP, float64(sequence))
	}
	if s.first {
		outer += s.model.Embedding.flops(s.layout.TP, float64(sequence))
	}
	if s.last {
		outer += s.model.Head.flops(s.layout.TP, float64(sequence))
	}
	forward = s.tokens(b) * (layers + outer)
	backward = 2 * forward
	if b.Checkpointing {
		backward += s.tokens(b) * layers
	}
	return forward, backward
}

// Memory returns the most bytes that one rank's tensors take.
func (s *Stage) Memory(b Batch) float64 {
	parameters, kept := s.outer.parameters(), s.outer.output
	var largestLayer, working float64
	for _, l := range s.layers {
		parameters += float64(l.count) * l.parameters()
		largestLayer = max(largestLayer, l.parameters())
		var inUse float64 // beyond what is kept, while the layer runs
		if s.layout.CP > 1 {
			inUse = l.keys * float64(s.layout.CP) / float64(s.layout.TP)
		}
		if b.Checkpointing {
			kept += float64(l.count) * s.model.Hidden
			inUse += l.output
		} else {
			kept += float64(l.count) * l.output
		}
		working = max(working, inUse)
	}
	// With one forward and one backward in turn, a stage holds a microbatch for each stage from itself on.
	inFlight := float64(min(b.Microbatches, s.layout.PP-s.Index))
	bytes := StateBytes*parameters/float64(s.layout.FSDP) + ElementBytes*s.tokens(b)*(inFlight*kept+working)
	if s.layout.FSDP > 1 { // the layer that runs, the next one, and the gradients, all unsharded
		bytes += ElementBytes * (3*largestLayer + 2*s.outer.parameters())
	}
	return math.Ceil(bytes)
}
