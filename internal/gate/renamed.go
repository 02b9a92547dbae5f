package gate

// Judgement is Evaluation.
type Judgement = Evaluation
