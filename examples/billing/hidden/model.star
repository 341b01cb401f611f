"""Billing as its contract states it. A charge is late, and the model says how things end up."""

def start():
    return record(invoices = {})

def guard(name, who):
    if name == "health" or who == ("provider" if name == "payment_authorized" else "shop"):
        return None
    return expect("SIGNED", 401)

def health(s):
    return expect("BOOT", 200)

def create_invoice(s, who, amount_cents):
    invoice_id = fresh("invoice")
    s.invoices[invoice_id] = record(invoice_id = invoice_id, amount_cents = amount_cents, status = "open")
    return expect("INVOICES", 201, s.invoices[invoice_id])

def get_invoice(s, who, invoice_id):
    if invoice_id not in s.invoices:
        return expect("INVOICES", 404)
    return expect("INVOICES", 200, s.invoices[invoice_id])

def void_invoice(s, who, invoice_id):
    invoice = s.invoices.get(invoice_id)
    if not invoice:
        return expect("INVOICES", 404)
    if invoice.status == "paid":
        return expect("INVOICES", 409)
    invoice.status = "void"
    return expect("INVOICES", 200, invoice)

def payment_authorized(s, who, invoice_id):
    invoice = s.invoices.get(invoice_id)
    if not invoice:
        return expect("CHARGED", 404)
    if invoice.status != "open":
        return expect("CHARGED-ONCE", 200)
    invoice.status = "paid"
    return expect("CHARGED", 200)

def charges(s):
    return [
        {"invoice_id": it.invoice_id, "amount_cents": it.amount_cents}
        for it in s.invoices.values()
        if it.status == "paid"
    ]

operation(health)
operation(create_invoice, who = ["shop"], amount_cents = [1, 1999, 1000000])
operation(get_invoice, who = ["shop"], invoice_id = ref("invoice"))
operation(void_invoice, who = ["shop"], invoice_id = ref("invoice"))
operation(payment_authorized, who = ["provider"], invoice_id = ref("invoice"))

view("payments.charges", charges)
