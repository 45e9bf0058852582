"""The rules of gradient descent that linear models and networks share.

`schedules`
    `Schedule.rate` gives the step size η of an epoch: constant, or falling in one of three ways.
`stopping`
    `Plateau` and `Standstill` watch a curve and say when it has settled. `Goal` says when the
    errors are small enough.
`divergence`
    `check_runaway` after each epoch and `check_outcome` after the last raise `DivergenceError`.

Python drives the epochs, and only the sweep over the rows is compiled::

    plateau = Plateau(tol, patience)
    for epoch in range(max_iter):
        loss = sweep(weights, velocity, schedule.rate(epoch, epoch * n_rows))
        check_runaway(loss, first_loss, advice)
        if plateau.reached(loss):
            break
    check_outcome(loss, first_loss, advice)
"""
