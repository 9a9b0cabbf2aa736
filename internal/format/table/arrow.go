package table

// Arrow is the direction of a sign that people write between two ids.
type Arrow int

// The directions.
const (
	NoArrow Arrow = iota
	Rightward
	Leftward
	BothWays
)

// ArrowOf returns the direction of a field such as "->", or NoArrow.
func ArrowOf(field string) Arrow {
	switch field {
	case "->", "-->", "--->", "=>", "==>", "~>", ">", ">>", "→", "⇒", "⟶", "➔", "➜", ":":
		return Rightward
	case "<-", "<--", "<---", "<=", "<==", "<", "<<", "←", "⇐", "⟵":
		return Leftward
	case "-", "--", "---", "–", "—", "<->", "<-->", "<=>", "<>", "↔", "⇔":
		return BothWays
	}
	return NoArrow
}
