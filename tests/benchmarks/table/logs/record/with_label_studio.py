"""This script writes label_studio.json, with Label Studio's own API, in this process."""
# ruff: noqa: E402 (Django must be set up before its models are imported)

import os
import sys
from importlib.util import find_spec
from pathlib import Path

os.environ |= {
    "DJANGO_SETTINGS_MODULE": "core.settings.label_studio",
    "LABEL_STUDIO_BASE_DATA_DIR": str(Path("studio").resolve()),
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
}
sys.path.insert(0, find_spec("label_studio").submodule_search_locations[0])

import django

django.setup()

from django.core.management import call_command
from organizations.models import Organization
from rest_framework.test import APIClient
from sums import ROWS
from users.models import User

FORM = """<View><Text name="text" value="$answer"/>
<Choices name="correct" toName="text"><Choice value="yes"/><Choice value="no"/></Choices>
<Rating name="stars" toName="text"/></View>"""


def results(passes, backwards=False):
    choice = {"type": "choices", "from_name": "correct", "value": {"choices": [passes]}}
    stars = {"type": "rating", "from_name": "stars", "value": {"rating": 3}}
    return [one | {"to_name": "text"} for one in (choice, stars)][:: -1 if backwards else 1]


call_command("migrate", verbosity=0)
users = [User.objects.create(email=f"rater{n}@example.com") for n in (1, 2)]
team, clients = Organization.create_organization(created_by=users[0], title="team"), []
for user in users:
    team.add_user(user)
    user.active_organization = team
    user.save()
    clients.append(APIClient())
    clients[-1].force_authenticate(user)

owner = clients[0]
project = owner.post("/api/projects/", {"title": "sums", "label_config": FORM}).json()["id"]
for n, (question, answer, label, passes) in enumerate(ROWS):
    data = {"question": question, "answer": answer, "judge": "yes" if passes else "no"}
    task = owner.post("/api/tasks/", {"project": project, "data": data}, format="json").json()["id"]
    for k, client in enumerate(clients[:: -1 if n % 2 else 1]):
        given = {"result": results("yes" if label == "pass" else "no", backwards=k)}
        if (n, k) == (2, 1):
            given = {"result": results("no"), "was_cancelled": True}
        client.post(f"/api/tasks/{task}/annotations/", given, format="json")
export = owner.get(f"/api/projects/{project}/export?exportType=JSON")
Path("label_studio.json").write_bytes(export.getvalue())
