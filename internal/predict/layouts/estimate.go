package layouts

import (
	"math"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/predict"
	"gocomm/internal/workload/pattern"
	"gocomm/internal/workload/transformer"
)

// memoryMargin allows for the allocator's fragmentation, the CUDA context and NCCL's buffers.
const memoryMargin = 1.1

// Estimate is a step in one layout. Its times are those of the slowest pipeline stage, and Step is
// Compute + Exposed + Bubble.
type Estimate struct {
	transformer.Layout
	Microbatches  int  `json:"microbatches"`
	Tokens        int  `json:"tokens_per_rank"` // of each data-parallel rank in a step
	Checkpointing bool `json:"checkpointing"`

	Fits bool  `json:"fits"`
	Peak int64 `json:"peak_bytes"`

	Step       float64 `json:"step_us"`
	Compute    float64 `json:"compute_us"`
	Exposed    float64 `json:"exposed_us"`
	Bubble     float64 `json:"bubble_us"`
	Comm       float64 `json:"comm_us"`
	CommByKind ByKind  `json:"comm_by_kind_us"`

	// These say whether that holds for the time of any call.
	Estimated    bool `json:"estimated"`
	Extrapolated bool `json:"extrapolated"`
}

// ByKind has a time for each kind of parallelism.
type ByKind struct {
	TP   float64 `json:"tp"`
	CP   float64 `json:"cp"`
	EP   float64 `json:"ep"`
	FSDP float64 `json:"fsdp"`
	DP   float64 `json:"dp"`
	PP   float64 `json:"pp"`
}

func (k ByKind) list() []float64 { return []float64{k.TP, k.CP, k.EP, k.FSDP, k.DP, k.PP} }

type estimator struct {
	Job
	model     *transformer.Model
	predictor *predict.Predictor
	// predicted has each distinct call once, since layouts share most of theirs.
	predicted map[transformer.Call]predict.Prediction
}

func newEstimator(model *transformer.Model, job Job, predictor *predict.Predictor) *estimator {
	return &estimator{job, model, predictor, map[transformer.Call]predict.Prediction{}}
}

// best tries each size of microbatch, with checkpointing only where it is needed. If none fits, it
// returns the one that needs the least memory.
func (e *estimator) best(layout transformer.Layout) (Estimate, error) {
	stages := e.model.Stages(layout, e.GPUsPerNode)
	sequences := (e.sequences() + layout.DataRanks() - 1) / layout.DataRanks() // of the busiest rank
	var best Estimate
	for _, size := range transformer.Divisors(sequences) {
		b := transformer.Batch{Tokens: size * e.Sequence, Microbatches: sequences / size}
		b.Checkpointing = peak(stages, b) > e.DeviceMemory
		if size > 1 && peak(stages, b) > e.DeviceMemory {
			break
		}
		estimate, err := e.estimate(layout, stages, b)
		if err != nil {
			return best, err
		}
		if size == 1 || compare(estimate, best) < 0 {
			best = estimate
		}
	}
	return best, nil
}

func peak(stages []*transformer.Stage, b transformer.Batch) int64 {
	var bytes float64
	for _, stage := range stages {
		bytes = max(bytes, stage.Memory(b))
	}
	return int64(min(math.Ceil(bytes*memoryMargin), 1<<62))
}

// estimate lets the slowest stage set the pace. The others add one microbatch each, while the pipeline
// fills and drains.
func (e *estimator) estimate(layout transformer.Layout, stages []*transformer.Stage, b transformer.Batch) (Estimate, error) {
	result := Estimate{Layout: layout, Microbatches: b.Microbatches, Tokens: b.Tokens * b.Microbatches, Checkpointing: b.Checkpointing}
	result.Peak = peak(stages, b)
	result.Fits = result.Peak <= e.DeviceMemory
	microbatches := float64(b.Microbatches)
	var slowest stageTime
	var allStages float64
	for _, stage := range stages {
		t, err := e.stageTime(stage, b)
		if err != nil {
			return result, err
		}
		allStages += float64(stage.Alike) * t.microbatch()
		if (microbatches-1)*t.microbatch()+t.exposedOnce >= (microbatches-1)*slowest.microbatch()+slowest.exposedOnce {
			slowest = t
		}
		result.Estimated, result.Extrapolated = result.Estimated || t.estimated, result.Extrapolated || t.extrapolated
	}
	result.Compute, result.Exposed = microbatches*slowest.compute, microbatches*slowest.exposed+slowest.exposedOnce
	result.Bubble = allStages - slowest.microbatch()
	result.Step = result.Compute + result.Exposed + result.Bubble
	c := slowest.comm
	result.CommByKind = ByKind{c[transformer.TP], c[transformer.CP], c[transformer.EP], c[transformer.FSDP], c[transformer.DP], c[transformer.PP]}
	for _, time := range c {
		result.Comm += time
	}
	result.Comm = max(result.Comm, result.Exposed) // which only rounding can make larger
	return result, nil
}

type stageTime struct {
	compute, exposed        float64 // for each microbatch
	exposedOnce             float64 // by the calls that end the step
	comm                    [transformer.Axes]float64
	estimated, extrapolated bool
}

func (t stageTime) microbatch() float64 { return t.compute + t.exposed }

// stageTime hides a pass's calls behind its compute, as far as that lasts. The calls that end the step
// get what is left of the last backward pass.
func (e *estimator) stageTime(stage *transformer.Stage, b transformer.Batch) (t stageTime, err error) {
	var each, once [transformer.Overlaps]float64
	for _, call := range stage.Calls(b) {
		p, err := e.predict(call)
		if err != nil {
			return t, err
		}
		if call.PerStep {
			once[call.Overlap] += p.Time * float64(call.Times)
		} else {
			each[call.Overlap] += p.Time * float64(call.Times)
		}
		t.comm[call.Axis] += p.Time * float64(call.InStep(b))
		t.estimated, t.extrapolated = t.estimated || p.Estimated, t.extrapolated || p.Extrapolated
	}
	forward, backward := stage.FLOPs(b, e.Sequence)
	forward, backward = forward/(e.TFLOPS*1e6), backward/(e.TFLOPS*1e6)
	spare := backward - each[transformer.WithBackward]
	t.compute = forward + backward
	t.exposed = each[transformer.Blocking] + max(each[transformer.WithForward]-forward, 0) + max(-spare, 0)
	t.exposedOnce = once[transformer.Blocking] + max(once[transformer.WithBackward]-max(spare, 0), 0)
	return t, nil
}

func (e *estimator) predict(call transformer.Call) (predict.Prediction, error) {
	call = transformer.Call{Routine: call.Routine, Type: call.Type, Bytes: call.Bytes, Group: call.Group}
	if p, found := e.predicted[call]; found {
		return p, nil
	}
	once := int64(1)
	p, err := e.predictor.Row(pattern.Row{
		Routine: call.Routine, Type: call.Type, Op: dtype.Sum, Bytes: call.Bytes, Ranks: call.Ranks, Nodes: call.Nodes, Calls: &once,
	})
	if err == nil {
		e.predicted[call] = p
	}
	return p, err
}
