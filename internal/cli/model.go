package cli

import (
	"github.com/urfave/cli/v2"

	"gocomm/internal/results/curve"
)

const (
	modelHeading  = "2. Model (the flags after --model choose among its curves)"
	answerHeading = "4. Results"
)

func modelFlags() []cli.Flag {
	return []cli.Flag{
		flag(modelHeading, "model", "", "FILE: any gocomm result, the output of nccl-tests, OSU or IMB, or a CSV of bytes,time_us"),
		flag(modelHeading, "routine", "", "NAME: use the curve of this routine"),
		flag(modelHeading, "group-size", "", "N: use the curve that was measured on N ranks"),
		flag(modelHeading, "group-nodes", "", "N: use the curve that was measured on N nodes"),
		flag(modelHeading, "last-axis", "", "N: use the curve that was measured on a tensor whose last axis has this length"),
		flag(modelHeading, "algo", "", "NAME: use the curve of this NCCL_ALGO, or default"),
		flag(modelHeading, "proto", "", "NAME: use the curve of this NCCL_PROTO, or default"),
		flag(modelHeading, "placement", "", "in|out: use the in-place or the out-of-place curve. The default is in-place"),
		flag(modelHeading, "dtype", "", "TYPE: use the curve of this type. The default is the first of bfloat16, float16 and float32 that the file has", "d", "datatype"),
		flag(modelHeading, "op", "", "OP: use the curve of this reduction. The default is sum", "o"),
		flag(modelHeading, "root", "", "RANK: use the curve of this root. The default is 0", "r"),
	}
}

// model reads modelFlags.
func (v *values) model() (file string, choice curve.Key) {
	if v.String("model") == "" {
		v.refuse("--model is missing; name a saved result, or a CSV of bytes,time_us")
	}
	v.optionalWhole("group-size")
	v.optionalWhole("group-nodes")
	v.optionalWhole("last-axis")
	return v.String("model"), curve.FromFlags(v.String)
}
