"""The tuned constants of `auto`, each with its reason. Which members there are is in `members/catalogue.py`.

A memory is the number of steps over which a running mean forgets. docs/auto.md says how a change is measured.
"""

# Time scales
LEADS = 12  # steps that each time scale forecasts; it covers the default horizon of ten intervals
RATIO = 6  # of a time scale's step to the next faster one's; even, and at most LEADS / 2, so that two blocks overlap
SLOW_SCALES = 4  # they reach 15,552 intervals; each takes 18 kB
FAST_LENGTH = 1536  # steps held at the fastest scale; the analogs gain with every step, and pay for each
SLOW_LENGTH = 192  # steps held at a slow scale: sixteen times its reach
BOLDEST_FAR_CHANGE = 4.0  # times the range of all values so far, so that no slope is carried on for ever
RECALLED_STEPS = 600  # at each slow scale in a rebuild: the longest memory of its members, twice
RECALL_SPACING = 1.0  # steps; a block whose middle is farther from any entry of the past is a gap

# What is learned from a step
STUCK = 64  # equal values in a row, after which more of them would only wear away what was learned
QUICK_NOISE_RATE, SLOW_NOISE_RATE = 0.15, 0.03  # of the two mean squared errors that weight a step: bursts, and spells
WILD_ERROR = 30.0  # a squared error of so many variances halves its step's precision, so that one spike teaches little
SETTLING = 4  # steps after a break, before which the lags are mostly stand-ins and are not learned from
FRAME_MEMORY = 1000  # of each row's mean and variance
FRAME_SHIFT, FRAME_STRETCH = 0.7, 2.5  # a mean moved by so many sd, or a variance by this factor, spoils a prior
FRAME_CREDIT, FRAME_EARNING = 4096.0, 0.5  # steps that may be learned again at once, and that each new step earns
FLAT_RUN, FLAT_MARGIN = 3.0, 12.0  # a run of equal values this many times the longest, plus so many, is a stop
FLAT_FADING = 0.999  # of the longest run, at each change

# Inputs
MODELLED_INPUTS = 3  # inputs that are carried on by a model of their own past; each costs as much as a member
SWITCH_SHARE = 0.25  # an input that changes at fewer steps than this is set and left, as a switch is
INPUT_MEMORY = 200  # of that share, and of the share of forecasts during which no input was switched
MOSTLY_HELD, MOSTLY_SWITCHED = 0.625, 0.375  # shares of unswitched forecasts, between which the others come to count
SPOILT_IMPORTANCE = 0.02  # of a forecast that a rare switch spoilt; not zero, lest nothing be learned at all
UNFAMILIAR_MOVE = 4.0  # times an input's largest move so far, beyond which its effect is unknown
UNFAMILIAR_WIDENING, UNFAMILIAR_FADING = 12.0, 0.75  # of the next reading's band then, and at each reading after

# Weights
SCORED_LEADS = (1, 3, 6, 10)  # each lead takes the weights of the nearest; scoring all twelve costs thrice the time
SLOW_SCORED_LEADS = (1, 4, 9)  # a slow scale has fewer scores to go on, and less memory to spend
LONG_MEMORY, RECENT_MEMORY = 500, 25  # of a member's loss at the first lead: its worth in general, and just now
OVERLAP = 4.0  # leads after which memories double, since forecasts that overlap share their errors
CONSENSUS_RATE = 0.05  # of the consensus's mean squared error, the yardstick for errors and for dissent
LOSS_CAP = 30.0  # on a member's error, in usual ones, so that one divergence is forgiven in time
RARE_ERROR = 1.5  # usual errors, beyond which a slow scale's score counts ever less: 13% of Gaussian errors
NEWCOMER_RECORD, NEWCOMER_LOSS = 0.005, 2.0  # a prior worth this share of a full record, so one lucky hit wins little
NEAR_LEAD = 3  # up to here the evidence is plentiful, and the weights are squared
FIRST_LEAD_SLACK = 4.0  # farther leads hear of trouble late, so they shun a member this much worse at the first
DISSENT_TOLERANCE = 2.0  # usual errors from the consensus, beyond which a member's pull stops growing
DISSENT_LIMIT = 1.5  # times that, where dissent is cut off for stacking
STACKING_MEMORY = 1000  # long, since it fits a weight for every member
STACKING_RIDGE = 50.0  # forecasts' worth of belief that the weights need no shift
FINDING_STEPS = 8  # after a break, in which the forecast keeps near the newest value

# Resting
REVIEW_STEPS = 32  # between decisions on who rests, and so the length of a trial: 22 scores at ten steps
FIRST_REVIEW = 256  # steps; before that, which members matter is mostly chance
LEAST_BENEFIT = 0.002  # the share of the squared error that a member must save for each microsecond that it costs
LEADING_WEIGHT = 0.3  # a member with this much never rests; leaving it out cannot be judged from the others' forecasts
SHORTEST_REST, LONGEST_REST = 64, 1024  # steps; a rest doubles after each failed trial
REST_SHARE = 0.25  # of the stream's age: the longest rest while large models are still catching up with small ones
LEAST_PROMISE = 1.2  # a member whose recent loss is this many times below the consensus's stays awake to earn weight
CATCH_UP = 32  # steps that a filter is given on waking, to find its state

# The size of errors
ERROR_RATES = (0.4, 0.12, 0.03)  # of the first lead's mean errors, which are the first to show a noisy spell
OWN_ERROR_RATES = (0.1, 0.01, 0.002)  # of a lead's own; the last is the steady one
PREDICTOR_RATE = 0.01  # of the mean dissent and the mean change forecast, against which the present ones are measured
ERROR_PRIOR = 0.3  # scores for each step of a lead, until which its error is taken to grow as a random walk's
ERROR_MEMORY = 1000  # of the regression of errors on those predictors
ERROR_RIDGE, ERROR_LASSO = 4.0, 0.2  # both draw it to the steady predictor, so that bands are still without cause
LASTING_ERROR_CAP = 4.0  # times the usual or foreseen error: the most that a long memory takes in at once
FITTED_ERROR_CAP = 15.0  # the same for the regression, which must learn from bursts
LEAST_FAR_ERROR = 0.8  # of the first lead's; a far error can be smaller, but not by much

# Members
BOLDEST_CHANGE = 2.0  # times the largest seen over as many steps; it keeps an unstable model in bounds
PRIOR_FREEDOM = 0.9  # how far a regression weight's prior variance follows the weight; at 1 it could die for good
SOLVE_SURPRISE = 6.0  # a squared error of so many usual ones has a regression solved at once
SOLVE_AGE = 64  # a young regression is solved each time its rows have grown by one in so many
ANALOG_WIDTH = 20.0  # the kernel's squared length, in the neighbours' mean squared distance: nearly a local plane
FEWEST_ANALOGS = 8  # with fewer neighbours, repeating the newest value does better
FIRST_DESIGN, LONGEST_DESIGN = 64, 8192  # targets before the particle bank's first design, and at most between two
PARTICLE_CATCH_UP = 128  # missed targets that the bank learns on waking; a design makes up for the rest

# Cycles
FAST_CYCLE_LAGS, SLOW_CYCLE_LAGS = FAST_LENGTH // 2, SLOW_LENGTH // 2  # a longer period is found at a slower scale
CYCLE_REVIEW_STEPS = 16  # between searches for dips, each of which costs as much as a step
CYCLE_EVIDENCE, LEAST_CYCLE_EVIDENCE = 1.5, 10  # periods, plus steps, for which a lag must have matched
NEARLY_AS_DEEP = 1.05  # times the deepest dip's mismatch; a nearer cycle that is this good is fresher, and is copied
PERIOD_SLACK = 0.1  # of the worst mismatch; a period that is no whole number of steps dips less than its multiples
ANOTHER_DIP = 0.8  # of a lag; a dip nearer to it than this is the same one, split by noise
CYCLE_MEMORY, LEAST_CYCLE_MEMORY = 4, 50  # in periods, plus steps
CYCLE_DEPTH = 0.4  # a dip's mismatch, as a share of the worst on either side; chance dips of a walk are shallower
CYCLE_BREAK = 25.0  # times the usual mismatch, at which the cycle has broken off
CYCLE_SWINGS = 2.0  # the same in the worst mismatch within a period, which a lasting departure raises far less
CYCLES_AVERAGED = 3  # earlier periods in a far forecast; more would lag behind a changing shape

# Reconciling a slow scale with the next faster one
RECONCILIATION_PRIOR = 2.0  # independent forecasts' worth of belief that the slow scale adds nothing
RECONCILIATION_MEMORY = 300  # steps, as for the members that it judges
STRANGE_EXCESS = 0.15  # of the known range; so far outside it, a pull back into it is only half believed
STEEPENING = 1.25  # of a forecast's slope, beyond which it is taken for part of an oscillation
SLOPE_DOUBT = 0.25  # a slope is damped by half when its square is this share of the forecast's variance
RAMP_CHANCE, TURN_RAMP_CHANCE = 0.25, 0.03  # that the slope goes on after all; and the same for a path that turns
LEAST_VARIANCE_POWER, MOST_VARIANCE_POWER = 0.25, 1.6  # of the lead, in an extension: 1 is a random walk's
LEAST_SEAM_VARIANCE = 0.7  # of the faster scale's last variance; a band may narrow beyond it, but not abruptly
DETAIL_RATE = 0.002  # of the variance of the faster scale about the slow one

# Plans
PLAN_TRIALS, PLAN_TRIAL_STEPS = 8, 192  # simulations of the past, and their length; together they take milliseconds
PLAN_POWER = 2  # of the inverse mean squared error, in a simulation's weight; a few trials do not justify more
PLAN_OPTIMISM = 100.0  # targets at which trials on what was learned show half the true squared error
LONGEST_SIMULATION = 1024  # steps; beyond that a slower scale has taken over

# Logarithms
LOG_MEMORY = 1000  # readings
LOG_SPAN = 30.0  # the least ratio of highest to lowest reading; below it the logarithm is nearly linear
LOG_VARIANCE = 0.4  # the least of the logarithm, so that the span is not that of a few wild readings
TO_LOG, TO_PLAIN = 0.6, 0.3  # the noise's power of the level at which to change; apart, so as not to flicker
LOG_PATIENCE = 32  # readings before the first verdict

# The estimate of the signal
GAIN_RATE = 0.01  # of the means that show how much of an error lasts
STAIRCASE_REPEATS = 0.7  # a sensor that repeats more of its readings has too little noise to blur its last digit
STAIRCASE_RATE = 0.05  # of that share; a signal that starts to move has its model's rate within seven readings
STAIRCASE_LEVELS = 4  # two whole digits between the first and the last crossing, so that flicker matters little
LEAST_DIGIT_SD = 0.02  # digits; wide enough to hold a repeat, and too narrow to hide that the next digit is a miss
