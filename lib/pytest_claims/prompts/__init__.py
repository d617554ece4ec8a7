"""Prompt sets: template files, tables, and their split into pilot, judged and other prompts."""

from pytest_claims.prompts.files import find_prompt_set
from pytest_claims.prompts.sets import Prompts

__all__ = ["Prompts", "find_prompt_set"]
