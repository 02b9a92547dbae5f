package results

// AtBend is Refinement.
const AtBend = Refinement

// Trial is HeldOut.
type Trial = HeldOut
