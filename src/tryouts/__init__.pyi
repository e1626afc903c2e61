from .analysis.compare import Comparison as Comparison, Ranking as Ranking, compare as compare, rank as rank
from .analysis.gate import Gate as Gate
from .analysis.measurement import Measurement as Measurement, measurements as measurements
from .analysis.quants import QuantSearch as QuantSearch
from .analysis.review import Blind as Blind, Review as Review, review as review
from .analysis.summary import Summary as Summary, summaries as summaries
from .analysis.tuning import tunings as tunings
from .cadre.client import CadreClient as CadreClient
from .cadre.coding import Code as Code
from .cadre.project.slicing import scan_symbols as scan_symbols, slice_function as slice_function
from .checks.code.javascript import Behaviour as Behaviour, Javascript as Javascript
from .checks.code.python_tests import PythonTests as PythonTests
from .checks.composite import Composite as Composite, Part as Part
from .checks.contains import Contains as Contains
from .checks.counts import Bullets as Bullets, Lines as Lines, Sentences as Sentences, Words as Words
from .checks.grading import grade as grade
from .checks.json import Json as Json, JsonAnswer as JsonAnswer, JsonSchema as JsonSchema
from .checks.likeliest import Likeliest as Likeliest
from .checks.regex import Regex as Regex
from .checks.repository.build_steps import BuildSteps as BuildSteps, Step as Step
from .checks.repository.repo_tests import RepoTests as RepoTests
from .checks.rubric import Rubric as Rubric
from .checks.short_answers.any_of import AnyOf as AnyOf
from .checks.short_answers.base import ShortAnswer as ShortAnswer
from .checks.short_answers.choice import Choice as Choice
from .checks.short_answers.exact import Exact as Exact
from .checks.short_answers.label import Label as Label
from .checks.short_answers.label_set import LabelSet as LabelSet
from .checks.short_answers.number import Number as Number
from .cli.views.notebook import Table as Table, table as table
from .cli.views.progress import TerminalProgress as TerminalProgress
from .dashboard.build import Report as Report, refresh_reports as refresh_reports, write_report as write_report
from .demo.models import demo_models as demo_models
from .errors import (
    ServerError as ServerError,
    TryoutsError as TryoutsError,
    Unavailable as Unavailable,
    UsageError as UsageError,
)
from .exchange.bundle import Bundled as Bundled, bundle as bundle
from .exchange.export import export as export
from .exchange.importing import Imported as Imported, import_results as import_results
from .gateway.proxy import record as record
from .machine.slots import Demand as Demand
from .models.candidates import Function as Function
from .models.doctor import Checkup as Checkup, doctor as doctor, update_runtimes as update_runtimes
from .models.llama.drift import Drift as Drift, drift as drift
from .models.model import Model as Model
from .models.source import Source as Source
from .progress import Progress as Progress
from .records import (
    Attempt as Attempt,
    Call as Call,
    Candidate as Candidate,
    Case as Case,
    Check as Check,
    Continuation as Continuation,
    Example as Example,
    Figure as Figure,
    Image as Image,
    Message as Message,
    Provenance as Provenance,
    Reply as Reply,
    Repository as Repository,
    Request as Request,
    Row as Row,
    Score as Score,
    ServerInfo as ServerInfo,
    Settings as Settings,
    Suite as Suite,
    Task as Task,
    Text as Text,
    ToolCall as ToolCall,
    Tools as Tools,
    Workspace as Workspace,
)
from .records.events import (
    AttemptSaved as AttemptSaved,
    Note as Note,
    RoundStarted as RoundStarted,
    StepAdvanced as StepAdvanced,
    StepEnded as StepEnded,
    StepStarted as StepStarted,
    TokensWritten as TokensWritten,
)
from .records.tuning import Tuning as Tuning
from .runner.dry_run import Forecast as Forecast, dry_run as dry_run
from .runner.fit import FitResult as FitResult, ModelFit as ModelFit, fit as fit
from .runner.grading import regrade as regrade
from .runner.race.pick import PickResult as PickResult, pick as pick
from .runner.replies import score as score
from .runner.run import RunResult as RunResult, run as run
from .runner.speed import SpeedResult as SpeedResult, speed as speed
from .runner.tuning.tune import tune as tune
from .sandbox.clones import Clone as Clone
from .stats.figures import (
    by_label as by_label,
    by_part as by_part,
    by_tag as by_tag,
    by_try as by_try,
    mean_of as mean_of,
)
from .store.results import attempts as attempts, rows as rows
from .tasks.catalog import Catalog as Catalog
from .tasks.datasets import DataSet as DataSet
from .tasks.from_repo.make import MadeTask as MadeTask, from_repo as from_repo
from .tasks.from_repo.saved import from_repo_cases as from_repo_cases
from .tasks.scaffold import new_task as new_task, task_schema as task_schema
from .tasks.tables.frames import Cases as Cases
from .tasks.verify import Verification as Verification, verify as verify
