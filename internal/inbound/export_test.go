package inbound

func (c *Call) Problem() *Refusal   { return c.problem }
func (c *Call) MessageText() []byte { return c.Message.text }
