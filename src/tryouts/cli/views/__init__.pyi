from .exchange import show_bundled as show_bundled, show_imported as show_imported
from .fit import show_fit as show_fit
from .gates import show_gates as show_gates
from .machines import numbered_models as numbered_models, show_checkup as show_checkup, show_workers as show_workers
from .pick import offer_to_delete as offer_to_delete, pick_verdict as pick_verdict, show_pick as show_pick
from .replies import show_blind as show_blind, show_failure as show_failure, show_review as show_review
from .run import (
    show_errors as show_errors,
    show_forecasts as show_forecasts,
    show_reuse as show_reuse,
    show_summaries as show_summaries,
)
from .speed import show_drifts as show_drifts, show_speed as show_speed
from .tasks import (
    show_made_task as show_made_task,
    show_prepared as show_prepared,
    show_suite as show_suite,
    show_task as show_task,
    show_verification as show_verification,
    task_as_json as task_as_json,
)
from .terminal import say as say, show_json as show_json, show_table as show_table
from .tune import show_tuning as show_tuning
from .verdicts import gate_sentence as gate_sentence, ranking_markdown as ranking_markdown, show_ranking as show_ranking
