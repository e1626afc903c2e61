from .claims import ranking_markdown as ranking_markdown
from .drift import show_drifts as show_drifts
from .exchange import show_bundled as show_bundled, show_imported as show_imported
from .fit import show_fit as show_fit
from .forecasts import show_forecasts as show_forecasts
from .machines import show_checkup as show_checkup, show_workers as show_workers
from .pick import offer_to_delete as offer_to_delete, pick_verdict as pick_verdict, show_pick as show_pick
from .replies import show_blind as show_blind, show_failure as show_failure, show_review as show_review
from .run import show_errors as show_errors, show_run as show_run, show_summaries as show_summaries
from .speed import show_speed as show_speed
from .start import ask_for_candidates as ask_for_candidates, show_overview as show_overview
from .tasks import (
    show_made_task as show_made_task,
    show_prepared as show_prepared,
    show_suite as show_suite,
    show_task as show_task,
    show_verification as show_verification,
    task_as_json as task_as_json,
)
from .terminal import (
    printing_to_stderr as printing_to_stderr,
    say as say,
    show_commands as show_commands,
    show_json as show_json,
    show_table as show_table,
)
from .tune import show_tuning as show_tuning
from .verdicts import gate_sentence as gate_sentence, show_ranking as show_ranking
