package memory

import "context"

// A Budget lets the service account for the memory of one call. Either function may be nil.
type Budget struct {
	// Reserve hears of memory before it is taken, and may refuse it.
	Reserve func(bytes int64) error
	// Allocate gives the memory for one array of the result, or refuses it.
	Allocate func(bytes int64) ([]byte, error)
}

type budgetKey struct{}

// WithBudget returns a context that has b.
func WithBudget(ctx context.Context, b Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, b)
}

// BudgetOf returns that of a context, or the zero Budget.
func BudgetOf(ctx context.Context) Budget {
	b, _ := ctx.Value(budgetKey{}).(Budget)
	return b
}
